"""The tabs for what follows labelling: the audit, files in and out, and analyses."""

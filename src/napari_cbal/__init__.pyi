from .gui.show import show as show
from .project.learner import Learner as Learner
from .project.project import Project as Project
from .records.errors import CbalError as CbalError
from .records.grid import Grid as Grid
from .records.grid import Region as Region
from .records.strategy import Strategy as Strategy
from .slides.opening import open_slide as open_slide

from .directives import apply as apply
from .directives import new_trial as new_trial
from .directives import options as options
from .directives import undo as undo
from .outputs import preview as preview

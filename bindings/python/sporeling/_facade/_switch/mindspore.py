"""What `import mindspore` finds in a spawned process, which inherits the path but no hook."""

import sys

import sporeling.compat

sys.modules[__name__] = sporeling
sporeling.compat.install()

"""The commands put together, and every failure as one message."""

import io
import os
import sys

from cyclopts import App, CycloptsError, Parameter

from rootn import __version__
from rootn.cli import distribution, isotonic, parametric
from rootn.cli.messages import tell, with_flags
from rootn.runtime.errors import RootnError
from rootn.runtime.interpreter import one_off

_FAILED, _MISUSED = 1, 2
_HELP = """An estimate, an interval that really covers, and the evidence that it does.

For example:

```
rootn isotonic "cases ~ age + alcohol + tobacco" examples/esoph.csv \\
    --trials subjects --plot esoph.png
rootn mle genextreme examples/portpirie.csv --column level --check
rootn min-divergence --help
```
"""

app = App(
    name="rootn",
    help=_HELP,
    usage="rootn ESTIMATOR MODEL FILE [OPTIONS]",
    version=__version__,
    help_format="markdown",
    default_parameter=Parameter(negative=(), show_default=False, json_list=False, json_dict=False),
)
app.command(isotonic.isotonic, sort_key=1)
app.command(distribution.isotonic_distribution, sort_key=2)
app.command(isotonic.isotonic_pmf, sort_key=2)
app.command(parametric.mle, sort_key=3)
app.command(parametric.min_divergence, sort_key=4)
app.command(parametric.empirical_likelihood, sort_key=5)


def dispatch(arguments: list[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        helpful = " ".join(["rootn", *(error.command_chain or ()), "--help"])
        tell("Error", f"{' '.join(str(error).split())} See: {helpful}")
        return _MISUSED
    try:
        with one_off():
            command(*bound.args, **bound.kwargs)
    except BrokenPipeError:
        raise
    except RootnError as error:
        tell("Error", with_flags(str(error)))
    except MemoryError:
        tell("Error", "There is not enough memory for this fit.")
    except Exception as error:
        if os.environ.get("ROOTN_TRACEBACK"):
            raise
        tell(
            "Error",
            f"Unexpected {type(error).__name__}: {error}. This is a fault in rootn; set "
            "ROOTN_TRACEBACK=1 to see where.",
        )
    else:
        return 0
    return _FAILED

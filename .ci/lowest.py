"""Print the lowest versions that setup.cfg allows: Python's, or the packages' as constraints.

python .ci/lowest.py python|packages
"""

import configparser
import re
import sys
from pathlib import Path

setup = configparser.ConfigParser(interpolation=None)
setup.read(Path(__file__).parents[1] / "setup.cfg", encoding="utf-8")
if sys.argv[1] == "python":
    print(setup["options"]["python_requires"].removeprefix(">="))
else:
    required = setup["options"]["install_requires"] + setup["options.extras_require"]["sklearn"]
    for name, version in re.findall(r"(\S+)>=([\d.]+)", required):
        print(f"{name}=={version}")

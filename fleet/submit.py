"""The script to give spark-submit. It takes the arguments of weft-fleet."""

import sys

from weft_fleet.cli import main

sys.exit(main())

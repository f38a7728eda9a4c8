import sys

from hans_npu_cli.main import main

sys.exit(main())

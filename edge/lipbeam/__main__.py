from lipbeam.cli import main

raise SystemExit(main())

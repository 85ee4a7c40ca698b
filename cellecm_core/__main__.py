from cellecm_core.cli import main

raise SystemExit(main())

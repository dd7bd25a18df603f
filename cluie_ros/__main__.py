from cluie_ros.cli.main import main

raise SystemExit(main())

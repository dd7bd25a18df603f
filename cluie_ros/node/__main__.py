from cluie_ros.node.main import main

raise SystemExit(main())

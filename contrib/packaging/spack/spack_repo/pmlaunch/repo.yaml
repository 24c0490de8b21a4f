repo:
  namespace: pmlaunch
  api: v2.0

security:
  allowAnonymous: true

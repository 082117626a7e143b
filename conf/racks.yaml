# Six DataNodes in two racks. Each block then has a replica in both, so either rack can be lost.
datanodes: 6
racks:
  dn1: left
  dn2: left
  dn3: left
  dn4: right
  dn5: right
  dn6: right

# `dfs namenode namenode.yaml`. See docs/deployment.md. Folders may be relative to this file.

directory: /var/lib/minidoop/namenode  # on a local disk, never NFS
credentials: /etc/minidoop/credentials  # this host's folder from `dfs cluster credentials`
advertise: head.example.org             # how others reach it; its certificate must list this

bind: 0.0.0.0    # the address to listen on
port: 9870
aliases: []      # other names that it answers to
insecure: false  # true sends the token and all data in the clear, and must be set on every daemon

settings:        # any of conf/defaults.yaml
  replication: 3

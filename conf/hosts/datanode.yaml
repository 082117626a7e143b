# `dfs datanode datanode.yaml`. It takes every field of namenode.yaml, and three more.

directory: /var/lib/minidoop/datanode
credentials: /etc/minidoop/credentials
advertise: node1.example.org
port: 9864

namenode: https://head.example.org:9870
id: node1        # the advertised name by default
rack: left

settings:
  slots: 8

# Every setting, with its default: `dfs cluster start --config conf/defaults.yaml`.
# Sizes are bytes, or have a suffix (64K, 1M, 2G). Times are seconds.

datanodes: 4              # with three replicas, one death then shows a repair
port: 9870                # the NameNode's; 0 picks a free one. DataNodes always pick their own
racks: {}                 # DataNode id to rack name; see racks.yaml
replication: null         # for new files; null means 3, or the DataNode count if that is less
block_size_bytes: 64M     # for new files, from 1 byte to 256M
slots: null               # tasks that run at once on this host; null means one for each core
reserved_bytes: 64M       # disk space that DataNodes leave free
copies_per_node: 2        # repairs that one DataNode makes at once
scrub_bytes_per_s: 4000000  # the most that the background check of replicas may read
tokenless_webhdfs: false  # let WebHDFS clients on this machine in without the token, for tests

timing:
  heartbeat_s: 0.5
  suspect_s: 2            # a DataNode silent this long is probed, and chosen last
  dead_refused_s: 3       # dead, if it is silent this long and its port refuses the probe
  dead_silent_s: 15       # dead, if it is silent this long and the probe goes unanswered
  repair_delay_s: 2       # from a death to repair; a block's last copy is repaired at once
  mass_failure_window_s: 10  # when over half the DataNodes die within this time...
  mass_failure_delay_s: 60   # ...blocks that still have two copies wait this long
  copy_stall_s: 15        # a repair that takes longer goes to another DataNode
  safe_mode_s: 15         # the longest that a restarted NameNode waits for block reports
  block_report_s: 60
  scrub_cycle_s: 86400    # every replica is read and checked this often
  lease_s: 60             # an upload whose client is silent this long is abandoned
  trash_s: 86400          # how long `dfs restore` can undo `dfs rm`
  connect_s: 2
  idle_read_s: 15         # a transfer that stalls this long fails over
  retry_s: 60             # how long a call to the NameNode is retried
  results_kept_s: 600     # how long the NameNode remembers a request, so that a retry is safe

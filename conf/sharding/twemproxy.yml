# twemproxy (nutcracker) in front of three baton nodes. scripts/run-shards.sh starts a node for each server below.
baton:
  listen: 127.0.0.1:7190
  redis: true
  # The default, fnv1a_64, puts keys that differ only at their end, such as user:1 and user:2, on the same node.
  hash: murmur
  # Keys with the same {tag} go to the same node.
  hash_tag: "{}"
  distribution: ketama
  # A node is the only home of its keys. Ejecting it would send them to another node, which doesn't have them.
  auto_eject_hosts: false
  # With more than one, a client's pipelined commands could overtake each other.
  server_connections: 1
  timeout: 10000
  # address:port:weight name. Keys are placed by the names, so a node may move to another address.
  servers:
    - 127.0.0.1:7191:1 shard-0
    - 127.0.0.1:7192:1 shard-1
    - 127.0.0.1:7193:1 shard-2

/* The rules of a node group, as src/cluster/group.c keeps them and docs/internals/node-groups.md numbers them.
 * -DWITHOUT=N leaves out rule N.
 *
 * Time is abstract: a lease may run out at any moment, and a promise only after the leases that rest on it. A
 * message is one step, which may come at any time or never. So may a swap, even after its sender has given up or
 * died. Checkpoints are not modelled. */
#ifndef WITHOUT
#define WITHOUT 0
#endif
#define RULE(number) (WITHOUT != number)

#define NOBODY NODES
#define FOLLOWS 0
#define TAKES_OVER 1
#define LEADS 2
#define HANDS_OVER 3
#define SPARE_OWNER 1 /* this node may start on a second directory, and later on its first again */

/* `start` stands for a run id. `in_sync` has disk ids, or 0. */
typedef record { byte revision, term, primary, start; byte in_sync[NODES] }
typedef directory { byte id, synced; byte terms[WRITES], values[WRITES] }
typedef node {
    directory disk;
    record known, swap; /* the swap is for its `revision`, or 0 if there is none */
    byte start, role, written, committed, link;
    bool has_promised;
    /* A primary's, for each other node. */
    byte waits_for[NODES], acked[NODES];
    bool has_lease[NODES], has_proposed[NODES]
}

record etcd;
node nodes[NODES];
directory spare;
byte crashes, writes;
byte told[WRITES]; /* the values that clients know of */
hidden byte i, j;
hidden directory other;

#define me nodes[n]
#define peer nodes[m]
#define all(test) (test(0) && test(1) && test(NODES - 1))
#define leased_from(k) (!me.waits_for[k] || me.has_lease[k])
#define acked_by(k) (!me.waits_for[k] || me.acked[k] == me.written)
#define no_lease_at(k) (!nodes[k].has_lease[n])
#define is_linked (peer.link == n)
#define counts (!RULE(2) || !me.waits_for[m] || me.waits_for[m] == peer.disk.id)
#define may_swap (me.known.revision < REVISIONS)

inline copy_record(to, from) {
    to.revision = from.revision; to.term = from.term; to.primary = from.primary; to.start = from.start;
    for (i : 0 .. NODES - 1) { to.in_sync[i] = from.in_sync[i] }
}

inline copy_directory(to, from) {
    to.id = from.id; to.synced = from.synced;
    for (i : 0 .. WRITES - 1) { to.terms[i] = from.terms[i]; to.values[i] = from.values[i] }
}

inline forget_swap(it) {
    it.revision = 0; it.term = 0; it.primary = 0; it.start = 0;
    for (i : 0 .. NODES - 1) { it.in_sync[i] = 0 }
}

inline cut(it, length) {
    it.written = length;
    it.disk.synced = (it.disk.synced < length -> it.disk.synced : length);
    for (i : length .. WRITES - 1) { it.disk.terms[i] = 0; it.disk.values[i] = 0 }
}

inline step_down() {
    me.role = FOLLOWS; me.committed = 0; me.link = NOBODY;
    for (i : 0 .. NODES - 1) {
        me.waits_for[i] = 0; me.acked[i] = 0; me.has_lease[i] = false; me.has_proposed[i] = false;
        nodes[i].link = (nodes[i].link == n -> NOBODY : nodes[i].link)
    }
}

inline crash() {
    crashes++;
    j = me.disk.synced;
    cut(me, j);
    step_down();
    me.start++;
    me.has_promised = RULE(10)
}

inline wait_for_those_in_sync() {
    for (i : 0 .. NODES - 1) {
        me.waits_for[i] = (i != n && me.known.in_sync[i] -> me.known.in_sync[i] : me.waits_for[i])
    }
}

/* A reply shows all that is committed, and must show all that any client was told. */
inline reply() {
    for (i : 0 .. WRITES - 1) {
        assert(!told[i] || (i < me.committed && told[i] == me.disk.values[i]));
        told[i] = (i < me.committed -> me.disk.values[i] : 0)
    }
}

proctype run_node(byte n) {
    do
    :: d_step { crashes < CRASHES -> crash() }
    :: d_step { crashes < CRASHES && n == SPARE_OWNER ->
        crash();
        copy_directory(other, me.disk); copy_directory(me.disk, spare); copy_directory(spare, other);
        me.written = me.disk.synced }
    :: d_step { me.disk.synced < me.written -> me.disk.synced = me.written }
    :: d_step { me.has_promised && all(no_lease_at) -> me.has_promised = false }

    /* A swap lands. Those for the same revision never will. */
    :: d_step { me.swap.revision == etcd.revision ->
        copy_record(etcd, me.swap);
        etcd.revision++;
        for (j : 0 .. NODES - 1) { forget_swap(nodes[j].swap) }
        j = 0 }

    /* It reads the record. */
    :: d_step { me.known.revision < etcd.revision ->
        me.link = (me.known.term == etcd.term -> me.link : NOBODY);
        copy_record(me.known, etcd);
        for (i : 0 .. NODES - 1) { me.has_proposed[i] = false }
        if
        :: etcd.primary != n || etcd.start != me.start -> j = me.link; step_down(); me.link = j
        :: else ->
            if
            :: me.role == FOLLOWS -> me.role = TAKES_OVER
            :: me.role == TAKES_OVER -> skip
            :: else -> me.role = LEADS; wait_for_those_in_sync()
            fi
        fi;
        j = 0 }

    :: d_step { me.role == FOLLOWS && may_swap && me.known.revision == etcd.revision &&
                (!RULE(3) || me.known.in_sync[n] == me.disk.id) ->
        forget_swap(me.swap);
        me.swap.revision = me.known.revision; me.swap.term = me.known.term + 1;
        me.swap.primary = n; me.swap.start = me.start; me.swap.in_sync[n] = me.disk.id }
    :: d_step { !RULE(4) && me.role == FOLLOWS && me.known.primary == n && me.known.in_sync[n] == me.disk.id ->
        me.role = TAKES_OVER }
    :: d_step { me.role == TAKES_OVER && me.disk.synced == me.written && (!RULE(9) || !me.has_promised) ->
        me.role = LEADS; me.committed = me.written;
        wait_for_those_in_sync();
        j = 0 }

    :: d_step { me.role == LEADS && me.committed == me.written && writes < WRITES ->
        writes++;
        me.disk.terms[me.written] = me.known.term; me.disk.values[me.written] = writes;
        me.written++ }
    :: d_step { me.role == LEADS && me.committed < me.written && me.disk.synced == me.written && all(acked_by) ->
        me.committed = me.written }
    :: d_step { me.role == LEADS && (!RULE(8) || all(leased_from)) -> reply(); j = 0 }
    od
}

/* All that passes between n as a primary, and m. */
proctype run_link(byte n, m) {
    do
    /* m joins, and cuts its log back to what the two have in common, as far as terms tell. */
    :: d_step { me.role == LEADS && peer.role == FOLLOWS && !is_linked && peer.known.primary == n &&
                peer.known.term == me.known.term && peer.disk.synced == peer.written ->
        j = 0;
        do
        :: j < peer.written && j < me.written && peer.disk.terms[j] == me.disk.terms[j] -> j++
        :: else -> break
        od;
        cut(peer, j);
        peer.link = n; me.acked[m] = 0 }
    :: d_step { is_linked && peer.written < me.written ->
        peer.disk.terms[peer.written] = me.disk.terms[peer.written];
        peer.disk.values[peer.written] = me.disk.values[peer.written];
        peer.written++ }
    :: d_step { is_linked && counts -> me.acked[m] = (RULE(1) -> peer.disk.synced : peer.written) }
    :: d_step { is_linked && counts && me.role == LEADS -> me.has_lease[m] = true; peer.has_promised = true }
    :: d_step { me.has_lease[m] -> me.has_lease[m] = false }

    :: d_step { me.role == LEADS && is_linked && !me.waits_for[m] -> me.waits_for[m] = peer.disk.id }
    :: d_step { me.role == LEADS && me.waits_for[m] && (!RULE(5) || !me.known.in_sync[m]) &&
                (!RULE(7) || !me.has_proposed[m]) ->
        me.waits_for[m] = 0; me.acked[m] = 0; me.has_lease[m] = false }
    :: d_step { me.role == LEADS && may_swap && is_linked && !me.known.in_sync[m] &&
                (!RULE(6) || (me.waits_for[m] == peer.disk.id && me.acked[m] >= me.committed)) ->
        me.has_proposed[m] = true;
        if
        :: me.known.revision == etcd.revision -> copy_record(me.swap, me.known); me.swap.in_sync[m] = peer.disk.id
        :: else -> skip
        fi }
    :: d_step { me.role == LEADS && may_swap && me.known.in_sync[m] && me.known.revision == etcd.revision ->
        copy_record(me.swap, me.known); me.swap.in_sync[m] = 0 }

    /* A switchover. */
    :: d_step { me.role == LEADS && may_swap && is_linked && me.known.in_sync[m] == peer.disk.id &&
                me.committed == me.written && all(leased_from) && me.known.revision == etcd.revision ->
        me.role = HANDS_OVER;
        for (i : 0 .. NODES - 1) { me.has_lease[i] = false }
        copy_record(me.swap, me.known);
        me.swap.term++; me.swap.primary = m; me.swap.start = peer.start }
    od
}

/* Node 0 leads, and node 1 is in sync. */
init {
    byte n, m;
    atomic {
        etcd.revision = 1; etcd.term = 1; etcd.in_sync[0] = 1; etcd.in_sync[1] = 1;
        spare.id = 2;
        for (n : 0 .. NODES - 1) { copy_record(me.known, etcd); me.disk.id = 1; me.link = NOBODY }
        nodes[0].role = LEADS; nodes[0].waits_for[1] = 1;
        for (n : 0 .. NODES - 1) {
            run run_node(n);
            for (m : 0 .. NODES - 1) {
                if
                :: m != n -> run run_link(n, m)
                :: else -> skip
                fi
            }
        }
    }
}

/* The rules for moving a slot between two node groups, as docs/internals/shards.md numbers them. -DWITHOUT=N
 * leaves out rule N, or with -DPART=K only that part of it:
 *
 *   12  holding 1 reads, 2 writes
 *   14  1 keeping leftovers; holding FLUSHALL 2 at the target, 3 at the source
 *   15  FLUSHALL 1 at the source, 2 at the target
 *   19  1 not serving, 2 not deleting, 3 the age of the map
 *
 * -DNEVER_BACK claims that the slot never returns, which must fail.
 *
 * Rules 1 to 10 are taken as given. A primary stands for its term. It commits and answers until the next one of its
 * group starts, and does all else for ever. That one starts from the committed log and any prefix of the rest.
 *
 * There is one slot, with one key. A message is one step, which may come at any time or never, and so may a swap.
 * A read of the map may be out of date when it arrives. Expiry and eviction are not modelled. */
#ifndef WITHOUT
#define WITHOUT 0
#endif
#ifndef PART
#define PART 0
#endif
#define RULE(number) (WITHOUT != number)
#define RULE_PART(number, part) (RULE(number) || (PART && PART != part))

#define PRIMARIES (2 + FAILOVERS)
#define NOBODY PRIMARIES
#define REVISIONS (1 + 2 * MOVES)
#define VALUES (2 + WRITES)
#define ABSENT 0
#define NO_CHANGE VALUES

#define IDLE 0
/* A source's steps. */
#define COPIES 1
#define FROZEN 2
#define HAS_PROPOSED 3
/* A target's steps. */
#define TAKES_IN 1
#define SEALED 2
#define READY 3

typedef primary {
    bool group, has_started;
    byte began, known; /* revisions of the map: at the swap that began its term, and the last that it read, or 0 */
    bool owns; /* this and the row are as of the end of its log */
    byte row;
    /* As a source. Its move is `known`. The flip is for that revision, or 0 if there is none. */
    byte sending, unsent, flip, flip_target;
    /* As a target. */
    byte taking, move, link
}

/* `term` is the primary in its record, and `leader` the one with the leases. `survivors` has a bit for each state
 * that its log has had from the last commit on. */
typedef node_group { byte term, leader, unanswered; short survivors }

primary primaries[PRIMARIES];
node_group groups[2];
byte revision = 1, terms = 2;
bool owner[REVISIONS + 1]; /* in each revision of the map */
byte writes = 1, written[VALUES]; /* what each write left in the row */
byte told = 1; /* the last write that clients know of */
hidden byte i;

#define me primaries[n]
#define peer primaries[m]
#define my_group groups[me.group]
#define has_move(at) (at && at % 2 == 0) /* swaps open and close a move by turns */
#define state_of(it) (1 << (2 * it.row + it.owns))
#define is_in_record(k) (groups[primaries[k].group].term == k)
#define leads(k) (groups[primaries[k].group].leader == k)
#define is_committed(k) (leads(k) && groups[primaries[k].group].survivors == state_of(primaries[k]))
#define is_open(it) (it.has_started && (it.known || !RULE_PART(19, 1)))
#define runs_reads(it) (is_open(it) && it.owns && (it.sending < FROZEN || !RULE_PART(12, 1)))
#define runs_writes(it) (is_open(it) && it.owns && (it.sending < FROZEN || !RULE_PART(12, 2)))
#define may_delete(it) (it.has_started && (it.known || !RULE_PART(19, 2)))
#define may_flush (is_open(me) && (me.taking != READY || !RULE_PART(14, 2)) && \
                   (me.sending < FROZEN || !RULE_PART(14, 3)))
#define leader_of(g) primaries[groups[g].leader]
#define is_linked (peer.link == n)

inline log(k) {
    if
    :: leads(k) -> groups[primaries[k].group].survivors = groups[primaries[k].group].survivors | state_of(primaries[k])
    :: else -> skip
    fi
}

inline write(value) {
    writes++;
    written[writes] = value;
    me.row = written[writes];
    log(n);
    my_group.unanswered = (leads(n) -> writes : my_group.unanswered)
}

inline write_key(value) {
    write(value);
    me.unsent = (me.sending == COPIES -> me.row : me.unsent)
}

inline stop_sending() {
    for (i : 0 .. PRIMARIES - 1) { primaries[i].link = (primaries[i].link == n -> NOBODY : primaries[i].link) }
    me.sending = IDLE; me.unsent = NO_CHANGE
}

inline stop_taking() {
    me.taking = IDLE; me.move = 0; me.link = NOBODY
}

/* FLUSHALL deletes hidden rows too, and is in no slot's redo. */
inline flush() {
    me.row = ABSENT;
    log(n);
    if
    :: RULE_PART(15, 1) && me.sending == COPIES -> stop_sending()
    :: else -> skip
    fi;
    if
    :: RULE_PART(15, 2) && me.taking != READY -> stop_taking()
    :: else -> skip
    fi
}

/* The flips for the old revision will never land. */
inline swap_map(new_owner) {
    owner[revision + 1] = new_owner;
    for (i : 0 .. PRIMARIES - 1) { primaries[i].flip = 0; primaries[i].flip_target = 0 }
    revision++
}

/* A reply must show the last write that any client was told of, or a later one. */
inline reply() {
    do
    :: told < writes && written[told] != me.row -> told++
    :: else -> break
    od;
    assert(written[told] == me.row)
}

proctype run_primary(byte n) {
    byte choice;
    do
    :: atomic { n < terms && n > my_group.leader ->
        select(choice : 0 .. 2 * VALUES - 1);
        d_step {
            if
            :: my_group.survivors & (1 << choice) ->
                me.has_started = true; me.row = choice / 2; me.owns = choice % 2;
                my_group.leader = n; my_group.survivors = state_of(me); my_group.unanswered = 0
            :: else -> skip
            fi;
            choice = 0 } }

    /* It reads the map, and brings its set of slots into line before it lets go of anything that it holds. */
    :: atomic { me.has_started && me.known < revision ->
        choice = (RULE_PART(19, 3) && me.began > me.known -> me.began : me.known + 1);
        do
        :: choice < revision -> choice++
        :: break
        od;
        d_step {
            me.known = choice; me.began = 0; me.owns = (owner[choice] == me.group);
            log(n);
            stop_sending();
            choice = 0 } }

    :: d_step { leads(n) && (!is_committed(n) || my_group.unanswered) ->
        my_group.survivors = state_of(me);
        told = (my_group.unanswered > told -> my_group.unanswered : told);
        my_group.unanswered = 0 }
    :: d_step { runs_reads(me) && is_committed(n) && me.row != written[told] -> reply() }
    :: d_step { runs_writes(me) && writes <= WRITES -> write_key(writes) }
    :: d_step { runs_writes(me) && writes <= WRITES && me.row -> write_key(ABSENT) }
    :: d_step { may_flush && runs_writes(me) && writes <= WRITES && me.row -> write(ABSENT); flush() }
    :: d_step { may_flush && !runs_writes(me) && me.row -> flush() }
    :: d_step { may_delete(me) && !me.owns && me.row &&
                (me.taking == IDLE || (me.taking == READY && !RULE_PART(14, 1))) ->
        me.row = ABSENT; log(n) }

    :: d_step { me.known == revision && is_in_record(n) && me.owns && !has_move(revision) && revision < REVISIONS ->
        swap_map(me.group) }
    :: d_step { me.sending == COPIES -> me.sending = FROZEN }
    :: d_step { me.sending != IDLE && (me.sending != HAS_PROPOSED || !RULE(18)) -> stop_sending() }
    :: d_step { me.flip == revision && (!RULE(16) || is_in_record(n)) && (!RULE(17) || is_in_record(me.flip_target)) ->
        swap_map(!me.group) }

    /* An old primary may say so late, or have had nothing to commit. */
    :: d_step { me.taking == SEALED && (!RULE(13) || is_committed(n) || !leads(n)) -> me.taking = READY }
    :: d_step { me.taking != IDLE && (me.taking != READY || me.known > me.move) -> stop_taking() }
    od
}

/* All that passes between n as a source, and m as a target. */
proctype run_link(byte n, m) {
    do
    /* m accepts, and the copy begins. n may try a move again, or take up one that an earlier primary recorded. A
     * copy says nothing of a key that is absent.
     *
     * Rule 20: m refuses a slot that is in its own set. It may not know yet that it gave the slot away, or the offer
     * may be an old one. Either way its rows are not leftovers, so rule 11 would not drop them. */
    :: d_step { has_move(me.known) && me.owns && me.sending == IDLE && me.group != peer.group &&
                may_delete(peer) && peer.taking == IDLE && (!RULE(20) || !peer.owns) ->
        peer.taking = TAKES_IN; peer.move = me.known; peer.link = n;
        peer.row = (RULE(11) && !peer.owns -> ABSENT : peer.row);
        log(m);
        me.sending = COPIES; me.unsent = (me.row -> me.row : NO_CHANGE) }
    :: d_step { is_linked && me.unsent != NO_CHANGE -> peer.row = me.unsent; log(m); me.unsent = NO_CHANGE }
    :: d_step { is_linked && me.unsent == NO_CHANGE && me.sending == FROZEN && peer.taking == TAKES_IN ->
        peer.taking = SEALED }
    :: d_step { is_linked && me.sending == FROZEN && peer.taking == READY ->
        me.sending = HAS_PROPOSED; peer.link = NOBODY;
        if
        :: me.known == revision -> me.flip = revision; me.flip_target = m
        :: else -> skip
        fi }
    od
}

inline fail_over(g) {
    primaries[terms].group = g; primaries[terms].began = revision;
    groups[g].term = terms;
    terms++
}

#define serves(g) (runs_reads(leader_of(g)) || runs_writes(leader_of(g)))
#define holds_nothing(g) (leader_of(g).sending == IDLE && leader_of(g).taking == IDLE)

/* Group 0 owns the slot, and clients know of its row. */
init {
    byte n, m;
    atomic {
        written[1] = 1;
        primaries[0].owns = true; primaries[0].row = 1;
        for (n : 0 .. PRIMARIES - 1) { me.unsent = NO_CHANGE; me.link = NOBODY }
        for (n : 0 .. 1) {
            me.group = n; me.has_started = true; me.known = 1;
            my_group.term = n; my_group.leader = n; my_group.survivors = state_of(me)
        }
        for (n : 0 .. PRIMARIES - 1) {
            run run_primary(n);
            for (m : 0 .. PRIMARIES - 1) {
                if
                :: m != n -> run run_link(n, m)
                :: else -> skip
                fi
            }
        }
    }
    do
    :: d_step { terms < PRIMARIES -> fail_over(0) }
    :: d_step { terms < PRIMARIES -> fail_over(1) }
    :: d_step { has_move(revision) -> swap_map(owner[revision]) } /* an abort, whoever proposed it */

    :: d_step { serves(0) && serves(1) -> assert(!(serves(0) && serves(1))) }
#ifdef NEVER_BACK
    :: d_step { revision == 5 && owner[3] && serves(0) -> assert(false) }
#endif
    /* Every cycle of steps has a way out, so a hold that nothing can end shows here. */
    :: timeout -> assert(serves(owner[revision]) && holds_nothing(0) && holds_nothing(1)); break
    od
}

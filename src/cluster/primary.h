/* The part of group.h's state machine that only a primary runs: whom it waits for, and its leases. */
#pragma once

#include "cluster/group.h"

/* Takes in a node that has asked to follow. NULL if the group is full. */
struct group_peer *primary_on_join(struct group *group, const struct node_identity *node, uint64_t now_ns);
void primary_on_unlinked(struct group_peer *peer);
/* `heartbeat_ns` is when the last heartbeat that it has had was sent, or 0. */
void primary_on_ack(struct group *group, struct group_peer *peer, uint64_t epoch, uint64_t heartbeat_ns,
                    uint64_t now_ns);
/* It lacks so little that writes can wait for it. */
void primary_on_caught_up(struct group *group, struct group_peer *peer, uint64_t now_ns);

/* Once the last one is replicated, which shows in `replicated_epoch`. */
void primary_on_shipped(struct group *group, uint64_t epoch, size_t bytes, uint64_t now_ns);
/* Until when it may answer clients. */
uint64_t primary_lease_end_ns(const struct group *group);
bool primary_lacks_copies(const struct group *group);

/* `address` may be empty, for any backup. */
bool primary_switch_over(struct group *group, const char *address, uint64_t now_ns, struct failure *failure);
/* For a node that drains, and has nothing left to run or to commit. */
void primary_on_drained(struct group *group, uint64_t now_ns);
bool primary_remove(struct group *group, const char *address, struct failure *failure);

/* NULL if it knows none. */
struct group_peer *primary_peer(const struct group *group, uint64_t disk);

/* For group.c. */
void primary_follow_record(struct group *group, uint64_t now_ns);
void primary_forget_all(struct group *group);
void primary_advance(struct group *group, uint64_t now_ns);
bool primary_propose(struct group *group, uint64_t now_ns, struct group_record *next);

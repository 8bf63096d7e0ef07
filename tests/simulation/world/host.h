/* The machine under the node. It does for the real pipeline what src/node does with real threads: it starts,
 * reshapes and stops it. It also fails its allocations and its disk, and kills it. */
#pragma once

#include "signals/pipeline.h"

/* Starts a node on the disk as it is, and calls `life`. It returns when that does, or when the node dies. */
void host_run(void (*life)(void));
/* From now on the node's date is before every deadline. The model's date stays as it is. */
void host_turn_date_back(void);

/* The rest are for `life`. */
struct pipeline *host_pipeline(void);
struct drive *host_drive(void);
void host_await_recovery(void);
/* Allocations and the disk fail as the scenario says, and the node may die within any call to the disk. */
void host_begin_faults(unsigned crash_odds);
void host_end_faults(void);
/* The node crashes once the epochs before the open one are on disk. */
void host_lose_open_epoch(void);
void host_stall_disk(uint64_t ns);
/* See bad_moments.h. */
bool host_has_late_commit(void);
/* The function is called whenever the node has done all that it can, no request waits for a lock or for redo
 * space, and no reply for the disk. */
void host_call_when_settled(void (*function)(void));
/* While it is settled: whether it keeps that socket's client waiting in a blocking command. */
bool host_has_blocked(int socket);
bool host_is_ending(void);
/* The moment from which the node has had only one ldm. UINT64_MAX if it has several. */
uint64_t host_one_ldm_since(void);

/* Its memory is abandoned, and half of the time the power goes too. */
_Noreturn void host_crash(void);
/* As on SIGTERM. It must leave nothing on the heap. */
void host_stop(void);
/* The node stops itself, which it may do only for a failing disk. */
_Noreturn void host_on_fail_fast(const char *reason);

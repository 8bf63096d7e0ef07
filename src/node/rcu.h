/* Grace periods from liburcu's QSBR flavour. A query thread is a reader: it holds no row between two rounds,
 * says so after each, and is offline while it waits. */
#pragma once

#include "store/retired.h"

struct grace_periods rcu_grace_periods(void);

/* Starts the thread that awaits grace periods, unless it runs, and returns an errno. For the supervisor: if
 * an ldm were left to start it, it would inherit that one's name, CPUs and priority. */
int rcu_start_helper(void);

/* For a query thread. It starts offline. */
void rcu_reader_join(void);
void rcu_reader_leave(void);
void rcu_reader_online(void);
void rcu_reader_offline(void);
void rcu_reader_holds_nothing(void);

/* What each level of SchedulerResponsiveness means: NDB's table. Any thread. */
#pragma once

enum { RESPONSIVENESS_DEFAULT = 5, RESPONSIVENESS_MAX = 10 };

/* The signals that a thread runs before it publishes its channels and wakes their consumers. */
unsigned responsiveness_flush_signals(unsigned level);

/* The signals that a thread runs before it writes sockets. */
unsigned responsiveness_send_signals(unsigned level);

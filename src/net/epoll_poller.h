/* A poller made of an epoll set, and an eventfd in it for wake-ups. */
#pragma once

#include "net/network.h"

/* NULL and errno on failure. */
struct poller *epoll_poller_create(void);

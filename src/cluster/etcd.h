/* etcd as the arbiter, through its JSON gateway, on a thread of its own. It needs etcd 3.4 or later. */
#pragma once

#include "cluster/arbiter.h"
#include "config/settings.h"

/* NULL if the thread can't start. The settings must outlast it. */
struct arbiter *etcd_open(const struct settings *settings, struct failure *failure);
/* Gives up the open call. Takes NULL too. */
void etcd_close(struct arbiter *arbiter);

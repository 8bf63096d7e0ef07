/* Posts JSON to whichever member of etcd answers, with a login if the settings have one. One thread at a
 * time. */
#pragma once

#include <jansson.h>

#include "config/settings.h"

/* One reply has the slot map and every group's record. A node that can't take it in can't even undo what made
 * it so large, so this is above the most that baton can have stored. */
#define ETCD_REPLY_BYTES_MAX (8 * MIB)

struct etcd_gateway;

/* NULL on failure. The settings must outlast it. */
struct etcd_gateway *etcd_gateway_open(const struct settings *settings, struct failure *failure);
void etcd_gateway_close(struct etcd_gateway *gateway);

/* Waits for the reply, which the caller frees; NULL if no member gave one. Several may have got the request.
 */
json_t *etcd_gateway_post(struct etcd_gateway *gateway, const char *path, const json_t *request,
                          struct failure *failure);
/* Any thread. The open call and all later ones fail at once. */
void etcd_gateway_interrupt(struct etcd_gateway *gateway);

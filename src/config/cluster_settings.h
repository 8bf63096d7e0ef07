/* Checks the settings of a node that has an Arbiter, and reads its secrets. Any thread. */
#pragma once

#include "config/config.h"

enum { ARBITER_URLS_MAX = 9, ARBITER_URL_BYTES = 300 };

struct arbiter_urls {
    char list[ARBITER_URLS_MAX][ARBITER_URL_BYTES]; /* each with its scheme, and no slash at its end */
    size_t count;
};

bool cluster_settings_parse_urls(struct arbiter_urls *urls, const char *text, struct failure *failure);
/* After the password and BindAddress are resolved. */
bool cluster_settings_resolve(struct config *config, struct failure *failure);

/* Values that baton takes, but that their writer may have meant otherwise. Any thread. */
#pragma once

#include "config/notices.h"
#include "config/settings.h"

/* Says how `text` was read, if there is another reading. The setting has just been set from it. */
void spelling_note_doubts(struct notices *notices, const struct settings *settings,
                          const struct setting *setting, const char *text, const char *origin);

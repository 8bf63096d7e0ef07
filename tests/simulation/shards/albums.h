/* Each range has an album: a key with its version, and keys whose contents follow from that (album_pages.h).
 * A writer reads the version under WATCH, and makes the next in one EXEC. So any reply can be checked whole.
 *
 * A primary must show at least the version that any reply showed before. A backup may be behind, but may not
 * miss the album. Only a flush ends an album's life, and that life never comes back. */
#pragma once

#include "errands.h"

void albums_begin(void);
bool albums_have_all_begun(void);
/* These and the other audits check what the auditor's node has of its range, and add it to the digest. False
 * if the node has not answered. */
bool albums_audit(struct errand *auditor, uint64_t *digest);

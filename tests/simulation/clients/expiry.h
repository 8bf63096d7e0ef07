/* Aims at the moment when a key has expired, and its removal is not on disk yet. */
#pragma once

/* Lets a key expire while the disk stalls, and returns as soon as a reply or an event shows that it is gone.
 * If the node crashes then, the key must stay gone even when the date steps back. */
void expiry_show_one(void);

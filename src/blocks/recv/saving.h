/* SAVE, BGSAVE and LASTSAVE, which stand for checkpoints. On recv's thread. */
#pragma once

#include "blocks/recv/session.h"

command_issuer saving_save, saving_bgsave;
command_answer saving_lastsave;

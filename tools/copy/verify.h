/* Compares the two sides key by key, and changes neither. What it finds becomes `differences`. */
#pragma once

#include "copy/migration.h"

void verify_all(struct migration *migration);

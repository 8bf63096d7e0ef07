/* batond --help. Any thread. */
#pragma once

#include <stdio.h>

void help_print(FILE *output);

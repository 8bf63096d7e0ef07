#include "blocks/main/figures.h"

#define FIGURE_ROW(name, metric, unit, help) {#name, metric, unit, help},

const struct figure NODE_FIGURE_TABLE[] = {NODE_FIGURES(FIGURE_ROW){0}};
const struct figure DURABILITY_FIGURE_TABLE[] = {DURABILITY_FIGURES(FIGURE_ROW){0}};
const struct figure GROUP_FIGURE_TABLE[] = {GROUP_FIGURES(FIGURE_ROW){0}};
const struct figure THREAD_FIGURE_TABLE[] = {THREAD_FIGURES(FIGURE_ROW){0}};
const struct figure BLOCK_FIGURE_TABLE[] = {BLOCK_FIGURES(FIGURE_ROW){0}};
const struct figure TABLE_FIGURE_TABLE[] = {TABLE_FIGURES(FIGURE_ROW){0}};

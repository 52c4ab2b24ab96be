/* Which way up a camera was held. */
#ifndef ORIENTATION_H
#define ORIENTATION_H

#include <stdio.h>

/* A JPEG's Exif orientation, from 1 to 8. It is 1, for upright, if the file gives none. */
int read_orientation(FILE *file);

#endif

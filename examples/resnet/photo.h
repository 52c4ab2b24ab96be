/* From a photo to the network's input. */
#ifndef PHOTO_H
#define PHOTO_H

#include "resnet.h"

/* Reads a JPEG, PNG, BMP or GIF file, and gives its middle as resnet_run takes it. */
wick_status read_photo(const char *path, float pixels[RESNET_SIDE * RESNET_SIDE * 3]);

#endif

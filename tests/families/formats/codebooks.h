/* What the two files of the oracle share. */
#ifndef TESTS_FAMILIES_FORMATS_CODEBOOKS_H
#define TESTS_FAMILIES_FORMATS_CODEBOOKS_H

#include "formats.h"

long double half(const uint8_t *bytes);
int bits_from(const uint8_t *bytes, int first, int count);

block_decoder iq1_s, iq1_m, iq2_xxs, iq2_xs, iq2_s, iq3_xxs, iq3_s;

/* Its f16 lies in the top four bits of four words. */
void set_iq1_m_scale(uint8_t *block, uint32_t bits);

#endif

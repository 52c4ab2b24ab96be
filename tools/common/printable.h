/* Names from a file, made safe to print. */
#ifndef TOOLS_COMMON_PRINTABLE_H
#define TOOLS_COMMON_PRINTABLE_H

/* A copy to be freed, in valid UTF-8. Control characters, those that reorder text, and bytes that
 * are not UTF-8 become escapes such as \x1b, so that no name can drive a terminal or forge a line.
 */
char *printable(const char *text);

#endif

/* The report on a profile. A page has more rows than text, and the pictures. */
#ifndef TOOLS_TRACE_REPORT_H
#define TOOLS_TRACE_REPORT_H

#include "plots.h"

void put_report(document *doc, const profile *of, const limits *within);
void put_findings(document *doc, const profile *of);

#endif

/* frames.h - the frames in what gdb, eu-stack or py-spy printed, in a form that ranks can share */
#pragma once

/* One a line, innermost first, for the caller to free. Empty if there are none. */
char *frames_extract(const char *output);

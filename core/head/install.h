/* install.h - where our own files are, in a build tree or under any prefix
 *
 * The caller frees each path.
 */
#pragma once

/* The agent, or the folder of the bundled plugins. */
char *install_agent(void);
char *install_plugin_folder(void);

char *install_site_settings(void);

pmlaunch.conf(5)

# NAME

pmlaunch.conf - a site's or a user's settings for pmlaunch

# DESCRIPTION

Each line is _KEY_ *=* _VALUE_. After a line *[*_NAME_*]*, keys start with
"_NAME_.". Keys ignore letter case. Quotes around a whole value are dropped, and
*#* after a blank starts a comment.

An empty value means the default. An unknown key is an error that names where it
was set. A backend's keys are checked when it is used, and by *--show-settings*.

The keys are listed in _PREFIX/share/doc/pmlaunch/docs/settings.md_, where
_PREFIX_ is the installation's prefix.

# FILES

The first of these that sets a key wins:

. *--set* _KEY_=_VALUE_, or the option that stands for the key.
. The variable *PMLAUNCH_SET_KEY*, in capitals and with an underscore for each
  dot.
. _$XDG_CONFIG_HOME/pmlaunch/pmlaunch.conf_, by default under _~/.config_.
. _PREFIX/etc/pmlaunch.conf_, or _/etc/pmlaunch.conf_ for the prefix _/usr_.

# EXAMPLES

```
backend = slurm
grace = 20s   # between TERM and KILL

[slurm]
salloc_args = --partition=debug --time=30
```

# SEE ALSO

*pmlaunch*(1)

# What contrib/ installs.

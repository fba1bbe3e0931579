"""What every system takes short reads to be."""

LONGEST_SHORT_READ = 400
MAX_FRAGMENT = 800  # of a pair, as in minimap2's preset for short reads

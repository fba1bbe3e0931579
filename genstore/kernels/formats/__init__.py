"""Reading and writing FASTA, FASTQ and SAM."""

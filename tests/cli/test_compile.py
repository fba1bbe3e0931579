import subprocess
import sys

import genstore


def test_after_the_command_compile_no_job_compiles(tmp_path):
    def said(*words):
        command = [sys.executable, "-m", "genstore", *map(str, words)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stderr

    assert said("compile").count(b"Compiled") == 6
    pacbio = genstore.example("ecoli.fa.gz"), genstore.example("pacbio_reads.fq.gz")
    assert b"compiling" not in said("map", *pacbio, "--preset", "map-pb", "-o", "out.sam")

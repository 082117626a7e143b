"""Find the most frequent words: count them, then gather each task's best in one reducer."""

import heapq

from mapreduce import Step, context

params = {"n": 10}


def words(offset, line):
    for word in line.lower().split():
        yield word, 1


def add(word, counts):
    yield word, sum(counts)


def candidate(word, count):
    yield "all", (-count, word)  # the smallest is the most frequent; ties go by the alphabet


def best(key, candidates):
    for entry in heapq.nsmallest(int(context.params["n"]), candidates):
        yield key, entry


def winners(key, candidates):
    for _, (negated_count, word) in best(key, candidates):
        yield word, -negated_count


steps = [
    Step(words, add, combiner=add),
    Step(candidate, winners, combiner=best, reducers=1),
]

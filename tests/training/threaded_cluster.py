from growthcast.training.summary.cluster import Cluster


class Member(Cluster):
    """One of some threads that exchange arrays as workers do."""

    def __init__(self, rank, board, barrier):
        self.rank, self.is_chief, self.size = rank, rank == 0, barrier.parties
        self.board, self.barrier = board, barrier

    def gather(self, mine):
        self.board[self.rank] = mine
        self.barrier.wait()
        everyone = [dict(member) for member in self.board]
        self.barrier.wait()
        return everyone

    def add(self, mine):
        return sum(member["part"] for member in self.gather({"part": mine}))

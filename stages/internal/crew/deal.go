package crew

import "slices"

// Shelves is how many the waiting events are dealt to, and so the most workers that a term has.
// More would cost at each save, which writes each one's last segment.
const Shelves = 12

// shares returns how many shelves each rank gets. The leader and the keeper have work of their own, and
// something in memory for every event. So they get what the others leave, each of whom stays under half.
func shares(workers int) []int {
	const busy, most = 2, Shelves/2 - 1
	shares := slices.Repeat([]int{1}, workers)
	for range Shelves - workers {
		takers := shares[busy:]
		if len(takers) == 0 || slices.Min(takers) == most {
			takers = shares[:busy]
		}
		takers[slices.Index(takers, slices.Min(takers))]++
	}
	slices.Reverse(shares[:busy]) // the leader is the busier
	return shares
}

// deal returns the rank of each shelf's holder. As far as its share allows, a worker keeps what it has.
func deal(hands []Hand) []int {
	room := shares(len(hands))
	owners, dealt := make([]int, Shelves), make([]bool, Shelves)
	give := func(shelf, rank int) {
		if 0 <= shelf && shelf < Shelves && !dealt[shelf] && room[rank] > 0 {
			owners[shelf], dealt[shelf] = rank, true
			room[rank]--
		}
	}
	for rank, h := range hands {
		for _, shelf := range h.Shelves {
			give(shelf, rank)
		}
	}
	for shelf := range Shelves {
		for turn := range hands {
			give(shelf, (shelf+turn)%len(hands))
		}
	}
	return owners
}

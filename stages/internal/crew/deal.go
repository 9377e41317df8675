package crew

// Shelves is how many the waiting events are dealt to, and so the most workers that a term has. It divides
// evenly among up to four workers. More would cost at each save, which writes each one's last segment.
const Shelves = 12

// deal returns the rank of each shelf's holder. As far as the shares stay even, a worker keeps what it has.
// The last ranks get the odd shelves, since the first two have other work.
func deal(hands []Hand) []int {
	room := make([]int, len(hands))
	for shelf := range Shelves {
		room[len(hands)-1-shelf%len(hands)]++
	}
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

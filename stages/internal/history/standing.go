package history

import "github.com/etastream/etastream/schemas"

// Standing is what the other stages and the job need to know of the history.
type Standing struct {
	Keys, Evicted int64
	Editions      Editions
	Revisions     []schemas.Revision `cbor:",omitempty"` // the plan's last changes
	Turn          Turn
	OnTrial       bool
	Unsaved       bool // the keys have changed since the last Save
	Frozen        bool
}

// Standing returns the present one.
func (s *Stage) Standing() Standing {
	if s.store == nil {
		return Standing{}
	}
	p := &s.planning
	return Standing{
		Keys: int64(s.store.Len()), Evicted: s.store.Evicted, Editions: p.Editions, Revisions: p.Revisions,
		Turn: s.Turn(), OnTrial: p.OnTrial, Unsaved: s.store.Changed(), Frozen: s.held != nil,
	}
}

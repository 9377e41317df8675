package crew

// Mute makes it answer no roll call, like a worker that is frozen.
func (m *Member) Mute() { m.hand.Store(nil) }

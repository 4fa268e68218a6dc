package match

// Pattern is what a receive accepts. Source 0 is any.
type Pattern struct{ Source, Tag, Mask uint64 }

// Matches says whether the pattern accepts a message.
func (p Pattern) Matches(source, tag uint64) bool {
	return (p.Tag^tag)&p.Mask == 0 && (p.Source == 0 || p.Source == source)
}

// A class is the patterns that look at the same bits.
type class struct {
	mask     uint64
	bySource bool
}

func (p Pattern) class() class { return class{p.Mask, p.Source != 0} }

// key is equal for a pattern of the class and the messages that it accepts.
func (c class) key(source, tag uint64) Pattern {
	if !c.bySource {
		source = 0
	}
	return Pattern{source, tag & c.mask, c.mask}
}

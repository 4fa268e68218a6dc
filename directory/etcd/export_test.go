package etcd

// ActAsAnotherHost hides this directory's lifelines from others, and theirs from it.
func (d *Directory) ActAsAnotherHost() { d.place = "" }

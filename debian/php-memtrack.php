mod debian/memtrack.ini

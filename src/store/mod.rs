//! What is kept on disk: the ledger, plans and archives.

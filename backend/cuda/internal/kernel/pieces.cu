// Some rows of a grouped product that all meet one matrix. The list ends with empty pieces.

struct Piece {
  i64 matrix, first, end;
  static DEV Piece& at(const Args& a, idx number) { return ((Piece*)PIECE_LIST)[number]; }
};
